from xgb_lockstep.cli import main

main()
