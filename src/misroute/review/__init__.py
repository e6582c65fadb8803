"""`misroute review`: a page on which a person decides the cases that need one."""
