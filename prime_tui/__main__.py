from prime_tui.cli import main

main()
