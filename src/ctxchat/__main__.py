from ctxchat.cli.main import main

main()
