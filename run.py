from async_rl.main import main

if __name__ == "__main__":
    main()
