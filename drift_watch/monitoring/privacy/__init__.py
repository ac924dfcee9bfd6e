"""Work out which columns of a project are personal."""
