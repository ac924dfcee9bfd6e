from drift_watch.cli import main

main()
