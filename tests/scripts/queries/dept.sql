CREATE TABLE dept AS SELECT * FROM VALUES
  (10, 'ops', 'EU'),
  (20, 'dev', 'US'),
  (30, 'law', 'EU'),
  (NULL, 'tmp', NULL)
  AS v(dept, title, region);
