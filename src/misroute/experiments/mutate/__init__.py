"""`misroute mutate`: would the suite notice a bad edit to a tool's description?"""
