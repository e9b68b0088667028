-- Times are milliseconds since 1970. A `lot` is a 64-bit hash of the columns that a search fixes, so that indexes are
-- narrow and take ids of any length. The two views are the public interface; the tables may change.

-- How far the mirror has read. A row that is deleted makes it read that topic again.
CREATE TABLE saga.positions (
    app text NOT NULL,
    log text NOT NULL CHECK (log IN ('changelog', 'journal')),
    topic_id text NOT NULL,
    offsets bigint[] NOT NULL,
    rebuilt_at bigint[] NOT NULL,  -- The topic's ends when the last rebuild began.
    current_to bigint NOT NULL,    -- All that was committed before this time is here.
    PRIMARY KEY (app, log)
);

CREATE TABLE saga.instance_rows (
    id uuid PRIMARY KEY,
    lot bigint NOT NULL,         -- App, saga and status.
    tenant_lot bigint NOT NULL,  -- The same, and the tenant.
    outcome_lot bigint,          -- App, saga and outcome.
    started bigint NOT NULL,
    updated bigint NOT NULL,
    due bigint,                  -- Of its first timeout, unless it is suspended.
    app text COLLATE "C" NOT NULL,
    saga text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    business_id text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    outcome text COLLATE "C",
    failed_input text COLLATE "C",
    error text COLLATE "C",
    state jsonb,
    rest bytea NOT NULL          -- As in the changelog, without state and claims.
) WITH (fillfactor = 85);

-- `updated` is in no index, so a step that changes only the state touches none.
CREATE INDEX instances_by_status ON saga.instance_rows (lot, started);
CREATE INDEX instances_by_tenant ON saga.instance_rows (tenant_lot, started);
CREATE INDEX instances_by_outcome ON saga.instance_rows (outcome_lot, started) WHERE outcome_lot IS NOT NULL;
CREATE INDEX instances_by_due ON saga.instance_rows (lot, due) WHERE due IS NOT NULL;

-- One row holds the entries that one batch brought for one instance, as a JSON array.
CREATE SEQUENCE saga.batches;
CREATE TABLE saga.history_rows (
    lot bigint NOT NULL,     -- App, saga and tenant.
    id uuid NOT NULL,
    place bigint NOT NULL,   -- Orders an instance's rows.
    number bigint NOT NULL,  -- Of the last entry, as is `at`.
    at bigint NOT NULL,
    app text COLLATE "C" NOT NULL,
    entries text NOT NULL
);
CREATE INDEX history_by_instance ON saga.history_rows (lot, id, place);
CREATE INDEX history_by_age ON saga.history_rows (app, at);

CREATE TABLE saga.erasures (id uuid PRIMARY KEY, app text NOT NULL, at bigint NOT NULL, given_by text);

-- Times for which the history may lack entries.
CREATE TABLE saga.gaps (app text NOT NULL, since bigint, until bigint NOT NULL, reason text NOT NULL);

-- The workers' own counts of instances, by saga and status.
CREATE TABLE saga.counts (app text, home integer, counts json NOT NULL, PRIMARY KEY (app, home));

-- Entries of the history, counted by the minute: once for the app's lot, and once for the tenant's.
CREATE TABLE saga.tallies (
    lot bigint,
    minute bigint,
    sort bigint,  -- A hash of the columns from `saga` to `outcome`.
    app text NOT NULL,
    saga text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    input text COLLATE "C" NOT NULL,
    result text COLLATE "C" NOT NULL,
    outcome text COLLATE "C",
    count bigint NOT NULL,
    PRIMARY KEY (lot, minute, sort)
) WITH (fillfactor = 70);
CREATE INDEX tallies_by_age ON saga.tallies (minute);

CREATE TABLE saga.replays (
    app text,
    partition integer,
    "offset" bigint,
    at bigint NOT NULL,
    PRIMARY KEY (app, partition, "offset")
);

CREATE VIEW saga.instances AS
SELECT app, saga, tenant, business_id, status, state, outcome, failed_input, error,
       to_timestamp(started / 1000.0) AS started, to_timestamp(updated / 1000.0) AS updated,
       to_timestamp(due / 1000.0) AS next_timeout, id
FROM saga.instance_rows;

CREATE VIEW saga.history AS
SELECT app, e ->> 0 AS saga, e ->> 1 AS tenant, e ->> 2 AS business_id, (e ->> 3)::bigint AS number,
       to_timestamp((e ->> 4)::bigint / 1000.0) AS at, e ->> 5 AS kind, e ->> 6 AS input, e ->> 7 AS input_id,
       e ->> 8 AS result, e -> 10 AS payload, e -> 11 AS state, e -> 12 AS emissions, e -> 15 AS timeouts,
       e ->> 13 AS traceparent, e ->> 14 AS detail, id
FROM saga.history_rows, json_array_elements(entries::json) AS e;
