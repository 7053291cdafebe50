from mockmodel.cli import main

raise SystemExit(main())
