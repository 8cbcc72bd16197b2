alter table refinements add column trial text;

alter table trees add column autonomy text;
alter table trees add column deadline real;         -- of the autonomous run that is under way
alter table trees add column announced text;        -- what the notify command was last run for

create table goals (
    session_id text not null references sessions on delete cascade,
    is_implied integer not null,
    status text not null,
    body text not null,
    primary key (session_id, is_implied)
);

create table schedules (
    id integer primary key autoincrement,
    session_id text not null references sessions on delete cascade,
    next_run real,                                  -- null while it is paused
    body text not null
);
create index schedules_by_session on schedules (session_id);

create virtual table search_terms using fts5vocab (search, instance);
