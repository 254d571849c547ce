"""The app that `ctxchat watch` opens: the calls of other programs, each shown in the panel."""
