format: jb-book
root: index
parts:
  - caption: The idea
    chapters:
      - file: chapters/forgetting
      - file: chapters/method
      - file: glossary
  - caption: Does the paper hold?
    chapters:
      - file: chapters/setting1
      - file: chapters/setting2
      - file: smaller-step
      - file: chapters/setting3
      - file: chapters/chaudhry
      - file: chapters/theory
      - file: claims
      - file: gaps
  - caption: Beyond the paper
    chapters:
      - file: choosing
      - file: chapters/curvature_friction
      - file: chapters/split_mnist
      - file: chapters/open_questions
  - caption: Older ideas
    chapters:
      - file: chapters/interference
      - file: chapters/remedies
      - file: chapters/pseudopatterns
  - caption: Manual
    chapters:
      - file: rerun
      - file: python
      - file: chapters/extend
      - file: api
      - file: speed
      - file: chapters/benchmark
      - file: architecture
  - caption: Sources
    chapters:
      - file: provenance
      - file: citing
      - file: references
