"""Operations for rule authors: check, test, init, migrate and export."""
