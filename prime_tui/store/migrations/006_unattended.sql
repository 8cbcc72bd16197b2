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

-- So that what is asked at each step costs the same in a tree of ten thousand agents as in one of ten.
create index sessions_in_order on sessions (parent_id);
create index sessions_owing on sessions (parent_id) where owes_outcome;
create index jobs_live on jobs (session_id) where ended is null;
create view unfinished (id) as
    select id from sessions indexed by sessions_active where (state = 'running' or needs_user is not null) and state = 'running'
    union select id from sessions indexed by sessions_owing where owes_outcome
    union select session_id from inbox
    union select session_id from jobs where ended is null
    union select session_id from refinements where phase != 'closed'
    union select session_id from schedules where next_run is not null;
