alter table sessions add column lineage text not null default '';   -- the ids from the root down, each followed by "/"
alter table sessions add column task text not null default '';
alter table sessions add column paused text;                        -- null, 'paused' or 'stopped'
alter table sessions add column owes_outcome integer not null default 0;
alter table sessions add column budget_tokens integer;
alter table sessions add column worktree text;
update sessions set lineage = id || '/';
create index sessions_by_lineage on sessions (lineage);
create index sessions_by_project on sessions (project, updated) where parent_id is null;
create index sessions_active on sessions (root_id) where state = 'running' or needs_user is not null;

alter table trees add column limits text not null default '{}';
alter table trees add column pause text;
alter table trees add column has_warned integer not null default 0;
alter table trees add column spawned integer not null default 0;    -- deleting a child does not make room for another

create table outcomes (
    session_id text primary key references sessions on delete cascade,
    body text not null
);

alter table usage add column lineage text not null default '';
alter table usage add column reserved_tokens integer;               -- null once the request has settled
alter table usage add column reserved_cost real;
update usage set lineage = session_id || '/';
create index usage_in_flight on usage (root_id) where reserved_tokens is not null;

-- Running sums of settled usage, so that a budget check does not grow with the ledger.
create table totals (
    account text primary key,               -- "own:ID", "tree:ID" or "day:DATE"
    input integer not null,
    output integer not null,
    cache_read integer not null,
    cache_write integer not null,
    cost real not null,
    requests integer not null,
    unpriced integer not null,
    estimated integer not null,
    seconds real not null
) without rowid;
insert into totals
select case kind when 'day' then 'day:' || date(time, 'unixepoch', 'localtime') else kind || ':' || session_id end,
       sum(input), sum(output), sum(cache_read), sum(cache_write), total(cost),
       count(*), count(*) - count(cost), sum(estimated), sum(seconds)
from usage, (select 'own' as kind union select 'tree' union select 'day')
group by 1;
