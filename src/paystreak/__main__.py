"""`python -m paystreak`."""

from paystreak.cli import main

if __name__ == "__main__":
    main()
