from spectrasort.cli import main

main()
