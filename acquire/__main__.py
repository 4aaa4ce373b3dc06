from acquire.cli.main import main

main()
