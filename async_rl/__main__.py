from async_rl.main import main

main()
