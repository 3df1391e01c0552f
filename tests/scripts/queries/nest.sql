CREATE TABLE nest AS SELECT * FROM VALUES
  (1, array(1, 2), map('a', 1), named_struct('x', 1, 'y', 'p')),
  (2, array(), map(), named_struct('x', 2, 'y', 'q')),
  (3, NULL, NULL, NULL),
  (4, array(NULL, 5), map('b', 2, 'c', NULL), named_struct('x', 1, 'y', 'p'))
  AS v(id, a, m, s);
