"""Spanish words by kind (see `cues.KINDS`). An underscore joins the words of a phrase."""

WORDS = {
    "self": "yo me nos nosotros nosotras conmigo estoy estamos voy vamos llevo hago puedo",
    "own": "mi mis mío mía nuestro nuestra nuestros nuestras tengo tenemos",
    "you": "tú te ti tus usted eres tienes contigo",
    "they": "ella ellos ellas su sus",
    "this": "eso esto esa ese",
    "is": "es son está están tiene tienen usa lleva cuesta dice muestra queda toma hay",
    "state": """soy somos vivo vive vivimos viven trabajo_en trabajo_de trabajo_como
        trabajo_para trabaja trabajamos nací nació crecí me_llamo se_llama se_llaman llámame
        me_dicen conduzco manejo hablo habla estudio estudia estudié enseño casado casada
        jubilado jubilada embarazada peso mido calzo gano uso usamos tomo toco juego_al practico
        padezco sufro caduca vence empieza termina sale llega abre cierra cumple cumplo guardo
        guardamos aparco aprendiendo entrenando ahorrando tengo_un tengo_una tenemos_un
        tenemos_una zurdo zurda daltónico daltónica sordo sorda me_llaman me_conocen llamarme
        alquilado alquilé compré compramos murió falleció recetó recetaron me_dedico nos_casamos
        nos_alojamos escondí guardé dejé está_en trabajé trabajaba vivimos_en viví me_crié
        colecciono colecciona entreno preparando me_preparo pago pagamos debo_a dirijo dirige
        se_dedica se_dedicaba años_como no_tengo no_tenemos no_tiene heredé roto rota fractura
        esguince diagnosticaron diagnosticado será_en va_a_ser se_celebra cultivo crío cuido
        canto_en monto_en voy_en apodan titula escrito_en me_gano_la_vida nos_vinimos detrás_de
        debajo_de dentro_de encima_de""",
    "lasting": """nombre apellido apodo edad cumpleaños aniversario dirección calle teléfono
        móvil celular correo número código pin contraseña clave usuario cuenta id dni ticket
        pedido factura referencia reserva localizador póliza matrícula pasaporte visado vuelo
        asiento habitación piso planta taquilla llave versión rama repositorio servidor
        base_de_datos puerto servicio proyecto plazo fecha entrega presupuesto sueldo alquiler
        hipoteca préstamo precio límite objetivo meta reunión cita entrevista examen boda
        operación lanzamiento contrato empresa equipo oficina cliente proveedor jefe jefa
        compañero compañera socio socia pareja esposa esposo marido mi_mujer novio novia hijo
        hija niño niña bebé madre padre mamá papá hermano hermana tío tía primo prima sobrino
        sobrina abuelo abuela nieto nieta suegro suegra cuñado cuñada casero casera vecino
        vecina mejor_amigo mejor_amiga médico médica doctor doctora dentista veterinario
        profesor profesora entrenador abogado abogada perro perra gato gata mascota coche carro
        auto bici portátil apartamento colegio escuela universidad carrera tesis hotel banco
        medicación medicamento pastilla dosis sangre sanguíneo talla dieta idioma turno wifi
        asma diabetes migraña rodilla silla_de_ruedas ahijado ahijada mentor tutor tutora
        contacto enfermero enfermera ingeniero ingeniera programador programadora diseñador
        diseñadora estudiante investigador investigadora arquitecto arquitecta electricista
        fontanero cirujano profesión oficio lesión enfermedad trastorno artritis epilepsia
        anemia insomnio urticaria sarpullido picor hernia columna tobillo hombro cadera
        inhalador insulina penicilina mg gluten lactosa lácteos cacahuete maní frutos_secos
        nueces marisco soja cerdo carne alcohol cafeína polen látex euro dólar pesos kilo kg km
        beca cuota fianza extensión seguimiento carné dominio secreto secreta repuesto afición
        instrumento nacionalidad religión conejo loro caballo tortuga congreso garaje trastero
        revisión viaje vacaciones título color marca modelo combinación logotipo logo destino
        aerolínea gimnasio club banda barco furgoneta moto cabaña negocio producto aplicación
        región cardiólogo fisioterapeuta gafas audífono maratón clase curso taller aula sala
        fiesta presentación reforma niñera mecánico madrina padrino gemelos mellizos muñeca
        lentillas""",
    "rule": """no_puedo no_podemos no_puede no_pueden debo debe debemos deben necesita
        necesitamos tengo_que tenemos_que tiene_que alérgico alérgica alergia intolerante
        intolerancia vegano vegana vegetariano vegetariana celíaco celíaca diabético diabética
        asmático asmática evito evita prohibido obligatorio como_máximo como_mucho como_mínimo
        máximo mínimo todos_los todas_las miedo pánico fobia vértigo me_mareo me_sienta
        me_sientan me_da me_dan no_como no_bebo no_tomo no_come no_conduzco no_tolero dejé_de
        nada_de no_uses no_pongas permite solo_puedo solo_puede solo_como solo_bebo me_provoca
        me_provocan me_produce me_producen aterra aterran hay_que no_se_puede nunca_como
        nunca_bebo nunca_uso nunca_aprendí exige insiste prohíbe quiere le_da le_dan le_cuesta
        le_cuestan me_cuesta me_cuestan le_sienta ni_en_pintura ni_probarlo""",
    "habit": """siempre nunca necesito cada quiero queremos voy_a vamos_a me_encanta me_gusta
        suelo jamás me_toca""",
    "manner": """respuestas a_partir_de_ahora de_ahora_en_adelante responde_en respóndeme
        contesta_en contéstame responderme contestarme cuando_me háblame_de_usted trátame
        tutéame escríbeme_en unidades cuando_hables cuando_respondas cuando_escribas""",
    "not": "no ni sin ningún ninguna tampoco",
    "taste": """prefiero prefiere preferimos preferido preferida favorito favorita favoritos
        favoritas odio odia detesto detesta no_soporto no_soporta no_aguanto me_gustan le_gusta
        le_gustan me_encantan le_encanta le_encantan adoro aficionado aficionada lo_mío
        me_apasiona me_apasionan me_chifla""",
    "decide": """decidí decidimos decidido decisión elegí elegimos elegido escogí escogimos
        acordamos acordado reservé reservamos reservado firmé firmamos optamos opté
        nos_quedamos_con me_quedo_con usaremos vamos_a_usar prometí descartamos descartado
        desplegamos instalamos adoptamos adopté contratamos decantó decantamos votamos
        prometimos hemos_acabado acabamos_en será""",
    "date": """lunes martes miércoles jueves viernes sábado domingo enero febrero marzo abril
        mayo junio julio agosto septiembre octubre noviembre diciembre mediodía medianoche
        que_viene próximo próxima""",
    "count": """dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince
        dieciséis diecisiete dieciocho diecinueve veinte veinticinco treinta cuarenta cincuenta
        sesenta setenta ochenta noventa cien ciento doscientos trescientos quinientos mil millón
        docena tercio tercer tercero cuarto quinto sexto""",
    "remember": """recuerda recuérdalo acuérdate apunta apúntalo anota anótalo toma_nota
        ten_en_cuenta tenlo_en_cuenta ten_presente para_que_lo_sepas para_que_sepas que_conste
        para_que_conste no_olvides no_lo_olvides que_no_se_te_olvide antes_de_que_se_me_olvide
        antes_de_que_lo_olvide por_si_acaso por_si_sirve importante ojo dato se_me_olvidaba
        debes_saber te_aviso debería_mencionar conviene_que_sepas para_tu_información contexto
        antes_de_que_se_me_pase""",
    "correct": """en_realidad corrección corrijo rectifico quise_decir quería_decir mejor_dicho
        me_equivoqué me_he_equivocado me_confundí me_he_confundido error_mío cambio_de_planes
        pensándolo_bien pensándolo_mejor actualización olvida_lo al_final resulta_que di_mal
        dije_mal está_mal me_lié ignora equivocado equivocada leí_mal entendí_mal escribí_mal
        apunté_mal fe_de_erratas""",
    "change": """ya_no en_vez_de en_lugar_de sino cambió cambié cambiamos cambiado cambiaron
        mudé mudamos mudado mudó movió movido movieron aplazó aplazado adelantó adelantado
        retrasó retrasado cancelado canceló ahora_es ahora_son pasa_a pasa_al pasó_a pasó_al
        ampliado ampliaron subido bajado trasladado trasladó cambia""",
    "lead": """por_cierto a_propósito además también ah oh eh oye mira bueno pues y pero vale ok
        en_fin por_favor otra_cosa una_cosa una_cosa_más cambiando_de_tema la_verdad
        sinceramente perdón perdona espera te_cuento te_comento buenas_noticias malas_noticias
        antes_de_seguir""",
    "thanks": """gracias hola adiós buenos_días buenas_tardes buenas_noches jaja jajaja vaya
        guau genial perfecto estupendo entendido de_acuerdo tiene_sentido ya_veo claro útil""",
    "passing": """hoy ayer anoche esta_mañana esta_tarde esta_noche ahora_mismo acabo_de
        acaba_de últimamente el_otro_día todo_el_día esta_semana semana_pasada
        este_fin_de_semana otra_vez de_nuevo por_fin hace_un_rato rato a_veces luego recién
        por_ahora""",
    "mood": """bonito bonita precioso preciosa increíble maravilloso divertido divertida
        gracioso interesante raro rara curioso aburrido aburrida cansado cansada agotado agotada
        sueño hambre pereza ganas contento contenta feliz triste horrible fatal buen buena bien
        mal bastante un_poco qué_tal siento ánimo clima lluvia llueve lloviendo llover sol
        nublado nieve viento frío calor gris tráfico atasco siesta risa cosa tranquilo tranquila
        eterno no_puedo_creer no_me_lo_puedo_creer no_puedo_parar no_puedo_dejar ni_idea
        no_sabía me_encanta_cómo me_gusta_cómo apetece absurdo ridículo desastre tontería chiste
        meme para_variar humedad rico delicioso agradable relajante deprimente decepción
        emocionado emocionada""",
    "muse": """quizá quizás tal_vez a_lo_mejor igual supongo creo pienso pensando pensaba parece
        dicen leí leído leyendo oí oído alguien gente ojalá espero imagino algún_día no_entiendo
        vídeo gustaría encantaría debería tendría sería serías soñé me_recuerda como_si no_sé_si
        no_sé_qué no_sé_cómo no_sé_por_qué siempre_digo se_me_olvida habría""",
    "topic": """saber_más quiero_saber entender comprender aprender_sobre aprender_más pregunta
        duda ideas tema curiosidad me_pregunto preguntaba preguntado pensando_en leyendo_sobre
        hablar_de fascinado fascina fascinan fascinante explicación explicado consejo consejos
        recomendación opinión conversación charlar documental artículo podcast""",
    "story": """fui fue fuimos estaba estuve estuvo estado tuve había vi visto vimos viendo pasé
        pasado comí comido hice hecho probé encontré salí salido terminé desperté levanté dormí
        dormido dijo contó escuché escuchando tomé tomando cociné preparé perdí quedé di me_ha
        me_han me_crucé una_vez dado_cuenta iban""",
    "ask": """cuál cuáles cuánto cuánta cuántos cuántas dónde quién por_qué puedes podrías sabes
        conoces recomiendas algún_consejo alguna_idea""",
    "request": """dime cuéntame explica explícame describe escribe escríbeme dame enumera
        sugiere sugiéreme recomienda recomiéndame muéstrame ayúdame resume resúmeme traduce
        compara enséñame háblame hablemos sigue continúa busca revisa haz hazme crea genera
        propón""",
    "since": """porque ya_que dado_que puesto_que teniendo_en_cuenta_que ahora_que aunque
        sabiendo_que""",
    "so": "así_que por_eso por_si o_sea entonces lo_cual",
    "plain": """ahora solo todo toda todos todas otro otra nada todavía casi allí ahí le les sea
        ser tanto cada_vez_más té""",
    "common": """primero primera segundo último última nuevo nueva viejo grande gran pequeño
        pequeña largo larga corto poco poca mucha muchos muchas mismo misma distinto medio media
        menos mejor peor verdad cierto seguro fácil difícil sencillo rápido temprano pronto alto
        bajo libre listo posible general normal antes después durante cerca lejos fuera dentro
        tiempo vez veces día semana mes año hora minuto momento mañana tarde noche fin verano
        invierno primavera otoño manera forma parte lugar sitio punto idea ejemplo respuesta
        historia razón problema tipo lado mundo vida casa pueblo ciudad país parque tienda
        jardín cocina ventana puerta sofá cama mesa agua comida café taza almuerzo cena desayuno
        libro película serie música canción juego noticia foto palabra amigo amiga persona
        hombre mujer familia cabeza mano trabajo paseo ir va ver hacer hace tener decir dar
        poner pasar pasa dejar salir llegar comprar pagar comer beber dormir caminar correr leer
        hablar aprender pensar cocinar limpiar escuchar empezar puede haciendo detalle cielo
        pájaro árbol hoja flor autobús tren pelo pie espalda caja bocadillo sopa tostada pizza
        galleta ropa platos pantalla luz aire ruido era""",
}
