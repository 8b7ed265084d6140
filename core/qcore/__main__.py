from qcore._cli import main

main()
