"""What `init` and `import` share: the text of new suite and case files, and writing them."""
