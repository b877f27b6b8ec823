from notwho.cli.app import main

main()
