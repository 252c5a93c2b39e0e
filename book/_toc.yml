format: jb-book
root: index
parts:
  - caption: The idea
    chapters:
      - file: chapters/forgetting
      - file: chapters/method
      - file: chapters/theory
  - caption: The experiments
    chapters:
      - file: chapters/setting1
      - file: chapters/setting2
      - file: smaller-step
      - file: gaps
  - caption: Manual
    chapters:
      - file: rerun
      - file: python
      - file: speed
      - file: architecture
      - file: references
