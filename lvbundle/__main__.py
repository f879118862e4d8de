"""`python -m lvbundle`."""

from lvbundle.cli import main

raise SystemExit(main())
