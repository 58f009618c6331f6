from dover.cli import main

main()
