from prime_tui.extensions import command, status


@command
def stock(session, argument):
    return "Six cups."


@status
def hours(session):
    return "open"
