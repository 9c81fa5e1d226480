from wavepass.cli import main

raise SystemExit(main())
