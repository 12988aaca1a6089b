from hipsmith.cli import main

main(prog_name="hipsmith")
