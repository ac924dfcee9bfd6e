import sys

from drift_watch_tests.simulation.command import main

sys.exit(main())
