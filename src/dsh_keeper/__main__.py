from dsh_keeper.cli.main import run

run()
