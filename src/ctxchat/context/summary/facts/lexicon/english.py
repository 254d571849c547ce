"""English words by kind (see `cues.KINDS`). An underscore joins the words of a phrase."""

WORDS = {
    "self": "i me we us myself i've we've ive i'd we'd",
    "own": "my our mine ours i'm im we're i_am we_are",
    "you": "you your yours you're you've yourself",
    "they": "he she it they his her its their he's she's it's they're that's",
    "this": "that this these those",
    "is": "is are has have am uses use runs takes take costs says shows stays keeps",
    "state": """live lives living work_as work_at work_for work_in born grew_up called named
        name's goes_by go_by call_me own owns drive drives speak speaks study studies studying
        teach teaches married divorced retired pregnant based belongs weigh weighs earn wear
        wears rent volunteer suffer diagnosed graduated majored trained expires due departs
        arrives lands turns years_old stored hidden parked located i_keep we_keep i_use we_use
        i_run we_run i_work i_take commute i_have_a i_have_an we_have_a i've_got_a i'm_a i'm_an
        i_am_a i_am_an i'm_from i_am_from training staying left-handed colourblind colorblind
        colour-blind color-blind deaf blind dyslexic calls_me call_him call_her known_as
        answers_to home_is rented bought died prescribed reports_to comes_from come_from i_hid
        i_put i_left i_stored sits_in is_kept is_in is_at is_on was_a was_an worked_as worked_at
        worked_for worked_in used_to_be used_to_work used_to_live years_as collect collects
        report_to i_ride i_play we_play works_as works_at works_for works_in saving_for
        saving_up training_for i'm_learning i_am_learning put_me_on i'm_on moving_to lived
        has_no have_no specialise specialize employed raised_in nicknamed titled spelled spelt
        listens_on runs_on written_in hosted held takes_place owe owes i_pay we_pay engaged
        expecting inherited broken sprained fractured relocated for_a_living set_in is_behind
        is_under is_with""",
    "lasting": """name surname nickname age birthday anniversary address street postcode zip
        phone email number code pin password passphrase passcode username login account id
        ticket order invoice reference booking reservation confirmation policy licence license
        plate passport visa flight seat room gate floor locker key serial version release branch
        repo repository server database port host cluster service api project codename deadline
        budget salary mortgage loan price limit goal target meeting appointment interview exam
        wedding surgery launch contract lease job employer company team office client customer
        supplier boss manager colleague coworker partner wife husband spouse girlfriend
        boyfriend fiance fiancee son daughter child children kid baby twin mother father mom mum
        dad parent brother sister aunt uncle cousin niece nephew grandmother grandfather grandma
        grandpa granddaughter grandson mother-in-law father-in-law sister-in-law brother-in-law
        roommate flatmate landlord landlady neighbour neighbor best_friend doctor dentist vet
        teacher tutor coach therapist lawyer accountant supervisor advisor dog cat puppy kitten
        pet car bike laptop apartment flat hometown school university degree thesis hotel venue
        bank insurance medication medicine dose prescription blood size height weight diet
        timezone time_zone language shift wifi wi-fi pronouns asthma diabetes migraine knee
        wheelchair youngest eldest oldest toddler stepson stepdaughter godson goddaughter mentor
        assistant contact committee nurse engineer developer programmer designer student
        researcher scientist chef pilot librarian architect pharmacist electrician plumber
        surgeon profession occupation career injury condition illness disease disorder arthritis
        epilepsy anemia anaemia insomnia rash hives itch spine ankle shoulder hip wrist inhaler
        insulin penicillin pill tablet mg gluten lactose dairy peanut nut shellfish seafood soy
        pork meat alcohol caffeine pollen latex euro dollar pound kg kilo km mile cm percent gb
        grant fee deposit extension tracking membership badge hostname ip url domain bucket
        token codeword secret spare safe_word code_word hobby instrument nationality citizenship
        religion rabbit hamster parrot horse tortoise dissertation manuscript conference
        flatmates garage storage checkup check-up delivery trip holiday vacation theme title
        colour color brand model combination logo destination airline gym club band church boat
        van truck motorbike scooter cabin studio business startup product app framework schema
        endpoint region quota timeout optician cardiologist physio maiden_name initials glasses
        hearing_aid marathon class course recital party reunion presentation renovation
        babysitter nanny mechanic caterer in-laws stepmother stepfather godmother godfather""",
    "rule": """can't cant cannot can_not must mustn't have_to has_to allergic allergy allergies
        intolerant intolerance vegan vegetarian pescatarian coeliac celiac diabetic asthmatic
        kosher halal avoid avoids require requires required forbidden banned allowed unable
        at_most at_least no_more_than no_later_than maximum minimum max afraid_of scared_of
        terrified phobia gives_me give_me_a_rash makes_me_sick make_me_sick seasick carsick
        off_limits don't_eat do_not_eat don't_drink do_not_drink doesn't_eat won't_eat
        don't_drive gave_up quit refuse don't_use do_not_use stop_using whenever allow allows
        can_only steer_clear stay_away rules_out queasy nauseous sensitive_to don't_do never_eat
        never_drink never_use never_learned should_never needs_to_be need_to_be insists wants
        forbids disagrees_with_me reaction triggers struggles free_of don't_ever do_not_ever
        should_be don't_suggest don't_recommend don't_mention please_don't please_do_not i_only
        we_only i_never we_never""",
    "habit": """always never only need needs every i_want we_want going_to i_like love loves
        enjoy learning saving play plays works turning starts ends leaves opens closes manage""",
    "manner": """answers replies responses from_now_on going_forward in_future answer_in
        reply_in respond_in write_in stick_to stick_with whenever_you when_you address_me
        refer_to_me spelling bullet_points units""",
    "not": "no not don't dont doesn't isn't aren't won't without none neither nor shouldn't",
    "taste": """prefer prefers preferred preference favourite favorite hate hates dislike
        dislikes detest loathe can't_stand cannot_stand adore adores likes we_like don't_like
        do_not_like enjoys rather fan_of obsessed go-to not_a_fan keen_on fond_of""",
    "decide": """decided decision chose chosen picked settled agreed booked reserved signed
        going_with go_with opted we'll we_will i'll_use let's_use plan_to planning scheduled
        promised committed ruled_out deployed installed upgraded adopted hired enrolled accepted
        went_for went_with voted ended_up we're_using let's_go_with let's_call let's_name
        let's_stick_with we'll_go_with i'll_go_with i'll_take will_be going_to_be""",
    "date": """monday tuesday wednesday thursday friday saturday sunday january february march
        april in_may of_may june july august september october november december jan feb apr jun
        jul aug sept oct nov dec noon midnight o'clock pm next_week next_month next_year
        weekdays""",
    "count": """two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy
        eighty ninety hundred thousand million dozen twice third fourth fifth sixth seventh
        eighth ninth tenth""",
    "remember": """remember note note_that note_this make_a_note keep_in_mind bear_in_mind
        keep_that_in_mind keep_this_in_mind for_the_record for_reference for_future_reference
        for_later for_context don't_forget do_not_forget before_i_forget so_you_know
        you_should_know in_case_it_matters in_case_it_helps fyi heads_up heads-up important
        reminder i_should_mention i_should_say i_forgot_to_mention i_forgot_to_say
        write_this_down should_mention worth_mentioning worth_knowing worth_noting
        for_your_information keep_track jot_this_down written_down before_it_slips_my_mind""",
    "correct": """actually correction i_meant i_mean scratch_that make_that make_it my_mistake
        my_bad i_misspoke i_was_wrong i_got_that_wrong i_got_it_wrong mixed_up wrong typo update
        change_of_plan change_of_plans on_second_thought on_second_thoughts changed_my_mind
        i_changed_my_mind i've_changed_my_mind turns_out oops forget_what_i_said to_correct
        scrap ignore_what disregard not_right isn't_right let_me_correct misread misremembered
        misspoke mistyped strike_that muddled rethink forget_the""",
    "change": """instead no_longer anymore any_more changed moved switched rescheduled postponed
        pushed renamed cancelled canceled replaced updated raised lowered is_now are_now
        it's_now now_it's after_all new_one extended shortened increased decreased rather_than
        brought_forward swapped""",
    "lead": """by_the_way btw anyway anyhow also oh ah hmm um well and but plus ok okay alright
        just_so please incidentally unrelated side_note one_more_thing another_thing quick_thing
        honestly basically besides sorry wait yes yeah yep as_it_happens to_be_honest good_news
        bad_news random_aside quick_note off_topic while_i_remember""",
    "thanks": """thanks thank thank_you cheers hello hi hey bye goodbye good_morning
        good_evening good_night haha lol wow great cool awesome perfect got_it makes_sense
        sounds_good i_see fair_enough good_point good_to_know appreciate helpful no_worries
        never_mind""",
    "passing": """today tonight yesterday this_morning this_afternoon this_evening last_night
        earlier just right_now at_the_moment lately recently the_other_day all_day all_morning
        this_week last_week this_weekend last_weekend for_now again ago already finally about_to
        sometimes once so_far later""",
    "mood": """nice lovely beautiful gorgeous amazing wonderful fun funny interesting weird
        strange odd crazy wild boring bored tired sleepy exhausted hungry lazy glad happy sad
        annoying awful terrible good bad pretty quite a_bit a_little kind_of sort_of such feel
        felt feeling mood weather rain rainy sunny sun cloudy snow windy chilly freezing grey
        gray traffic nap laugh random stuff thing somehow forever quiet slow busy can't_believe
        can't_wait can't_stop can't_decide can't_seem can't_remember can't_focus never_knew
        never_thought never_understood no_idea love_that love_how love_it like_that like_how
        need_a_break ridiculous disaster mess silly cute hilarious decent stiff humid meme
        as_usual stuck procrastinating joke delicious tasty cozy cosy peaceful relaxing pleasant
        hectic exciting excited was_a_bit was_a_little was_a_long was_a_good""",
    "muse": """maybe perhaps probably might suppose guess think thought thinking seem seems
        seemed apparently supposedly heard read reading someone somebody people_say everyone
        wish hope imagine someday one_day not_sure don't_know don't_understand video would_love
        could keep_meaning dreamed should_probably should_really reminds_me like_i'm as_if you'd
        i_keep_meaning i_keep_thinking i_keep_forgetting always_forget i_never_knew
        i_never_thought i_never_understood i'd_never wasn't_expecting""",
    "topic": """learn_about learning_about learn_more know_more to_know understand question
        ideas topic subject curious wonder wondered wondering thinking_about reading_about
        read_about more_about talk_about fascinated fascinates fascinating explanation explained
        advice tips recommendation suggestions overview opinion thoughts your_take conversation
        chat chatting always_wondered always_wanted documentary article podcast trivia fun_fact
        confused confusing""",
    "story": """was were had went saw watched watching spent ate made took tried found came
        walked finished woke slept ran met told said mentioned talked listened listening noticed
        spotted cooked baked burned burnt dropped spilled forgot missed stayed kept caught sat
        sitting sent knocked drank broke fell sang rode drove brought threw heard_a there's
        overheard guessed dreamt""",
    "ask": """what what's how how's why when where where's which who who's whats any_tips
        any_ideas any_advice any_suggestions can_you could_you would_you will_you do_you did_you
        are_you have_you can_i could_i should_i do_i did_i have_i am_i should_we can_we do_we
        is_it is_there are_there""",
    "request": """tell explain describe write give list suggest recommend show help summarize
        summarise translate compare teach_me share say talk continue go_on let's draft name_a
        name_some name_three walk_me find check look make create generate fix define""",
    "since": "since because given_that given considering now_that seeing_as although even_though",
    "so": "so which_is which_means in_case if",
    "plain": """i'll here's really still even ever yet else though may like as_well back outside
        of_course""",
    "common": """one first second last next new old big small long short little few many lot
        lots other another same different whole half enough less least best better worse right
        true real sure easy hard simple quick fast early late high low hot cold warm free full
        ready able possible general usual often almost around away together through between
        during under near every_time something anything nothing everything anyone time day week
        month year hour minute moment morning afternoon evening night weekend season summer
        winter spring autumn way part place point idea example answer story fact reason problem
        sense kind type bit end start side world life home house town city country park shop
        store road garden kitchen window door desk couch sofa bed table water food coffee tea
        cup lunch dinner breakfast meal snack book film movie music song game news picture word
        friend person people man woman family head hand eye mind work go goes going gone get
        gets got getting come know knew known see seen want try put let keep leave call ask
        need_to turn move stop open close begin bring buy pay eat drink sleep walk run sit stand
        hear learn believe mean happen change sound cook clean wash watch listen done making
        taking looking trying saying doing getting_to normal fine detail history science nature
        sky bird tree leaf flower bus train hair foot feet back glass box pen sandwich soup
        toast pizza cake biscuit cookie laundry dishes kettle mug screen inbox sock light air
        noise""",
}
