-- Partitions an Epitaph database by the month of each report: from its first report, or at most
-- five years back, to a year ahead. Other times go to a default partition. Stop the servers first.
-- Run it again, with the servers running, to add the coming months.
DO $$
DECLARE
  name text;
  key text;
  whole boolean;
  month timestamp;
  indexes text[];
  first timestamp := greatest(least(to_timestamp((SELECT min(time_us) FROM reports) / 1e6), now()),
                              now() - interval '5 years') AT TIME ZONE 'UTC';
BEGIN
  FOR name, key IN VALUES ('reports', 'number'), ('bodies', 'report'),
                          ('annotations', 'report, key, value') LOOP
    whole := (SELECT relkind = 'r' FROM pg_class WHERE oid = name::regclass);
    IF whole THEN
      indexes := ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index
                       WHERE indrelid = name::regclass AND NOT indisprimary);
      EXECUTE format('ALTER TABLE %I RENAME TO whole', name);
      EXECUTE format('CREATE TABLE %I (LIKE whole INCLUDING DEFAULTS) PARTITION BY RANGE (time_us)',
                     name);
      EXECUTE format('CREATE TABLE %I PARTITION OF %I DEFAULT', name || '_other', name);
    END IF;
    -- A month that has begun may have rows in the default partition by now.
    FOR month IN SELECT generate_series(
        date_trunc('month', CASE WHEN whole THEN first
                                 ELSE now() AT TIME ZONE 'UTC' + interval '1 month' END),
        now() AT TIME ZONE 'UTC' + interval '1 year', '1 month') LOOP
      EXECUTE format('CREATE TABLE IF NOT EXISTS %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
                     name || to_char(month, '_YYYY_MM'), name,
                     extract(epoch FROM month)::bigint * 1000000,
                     extract(epoch FROM month + interval '1 month')::bigint * 1000000);
    END LOOP;
    IF whole THEN
      EXECUTE format('INSERT INTO %I SELECT * FROM whole', name);
      DROP TABLE whole;
      EXECUTE format('ALTER TABLE %I ADD PRIMARY KEY (%s, time_us)', name, key);
      EXECUTE array_to_string(indexes, '; ');
    END IF;
    EXECUTE format('ANALYZE %I', name);
  END LOOP;
END
$$;
