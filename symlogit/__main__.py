from symlogit.cli.app import main

main()
