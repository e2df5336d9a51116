from heeded.cli import program

program()
