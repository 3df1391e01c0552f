CREATE TABLE emp AS SELECT * FROM VALUES
  (1, 'ann', 10, 100, NULL),
  (2, 'bob', 10, 80, 1),
  (3, 'cy', 20, 80, 1),
  (4, 'di', 20, NULL, 3),
  (5, 'ed', NULL, 50, 3),
  (6, 'flo', 40, 0, 9)
  AS v(id, name, dept, pay, boss);
