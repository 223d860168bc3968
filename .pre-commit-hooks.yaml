- id: symlogit-check
  name: symlogit check
  description: Prove or refute each = in the derivations of changed documents.
  entry: symlogit check --allow-unchecked
  language: python
  files: \.(md|markdown|tex|ipynb|rst)$
