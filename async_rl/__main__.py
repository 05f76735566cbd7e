from async_rl.cli import main

main()
