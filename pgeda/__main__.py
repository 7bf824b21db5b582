from pgeda.cli.main import main

main()
