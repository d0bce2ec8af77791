-- Partitions the sharded tables of an Epitaph database: four partitions, of four shards each.
-- Stop the servers first. A key is its shard times 2^40, plus a number within that shard.
DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY ARRAY['reports', 'bodies', 'segments', 'segment_columns', 'rollups'] LOOP
    EXECUTE format('ALTER TABLE %I RENAME TO whole', name);
    EXECUTE format('CREATE TABLE %I (LIKE whole INCLUDING ALL) PARTITION BY RANGE (sequence)', name);
    FOR shard IN 0..15 BY 4 LOOP
      EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%s) TO (%s)',
                     name || '_' || shard, name, shard::bigint << 40, (shard + 4)::bigint << 40);
    END LOOP;
    EXECUTE format('INSERT INTO %I SELECT * FROM whole', name);
    DROP TABLE whole;
  END LOOP;
END
$$;
