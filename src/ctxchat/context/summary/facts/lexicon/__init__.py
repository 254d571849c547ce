"""Words by kind, a module for each language. `cues.KINDS` says what each kind means."""
