try:
    from acquire.cli.main import main

    main()
except KeyboardInterrupt:  # Before `main` could hold it.
    raise SystemExit(130) from None
