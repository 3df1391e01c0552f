CREATE TABLE flo AS SELECT id, double(x) AS x FROM VALUES
  (1, '0.0'),
  (2, '-0.0'),
  (3, 'NaN'),
  (4, 'NaN'),
  (5, 'Infinity'),
  (6, NULL),
  (7, '-1.5')
  AS v(id, x);
