from echolume.cli.main import main

main()
