from sedstudy.cli.app import main

main()
