-- No foreign key to sessions: what a session taught its project outlives it.
create table refinements (
    id integer primary key autoincrement,
    time real not null,
    author text not null,
    trigger text not null,
    project text not null,
    session_id text,
    event_id integer,
    reason text not null,
    instructions text not null,
    scope text not null,
    phase text not null check (phase in ('planning', 'reviewing', 'closed')),
    is_seen integer not null,
    tokens integer not null default 0,
    cost real default 0
);
create index refinements_by_session on refinements (session_id);
create index refinements_open on refinements (session_id) where phase != 'closed';
create index refinements_unseen on refinements (project) where not is_seen;

-- Only there so that an entry's id is never used twice.
create table entries (id integer primary key autoincrement);

create table versions (
    id integer primary key autoincrement,
    refinement integer not null references refinements,
    entry integer not null references entries,
    number integer not null,
    origin integer,
    scope text not null,
    project text not null,
    session_id text,
    anchor integer,
    status text not null,
    works_in text,
    sequence integer,
    body text not null
);
create index versions_by_refinement on versions (refinement);
create index versions_by_entry on versions (entry);
create index versions_by_status on versions (status, scope, project);
create index versions_by_session on versions (session_id);
create index versions_by_sequence on versions (sequence);

-- How each version met each session. It was in the context of the turns between event_id and until_id.
create table exposures (
    id integer primary key,
    version_id integer not null references versions on delete cascade,
    session_id text not null references sessions on delete cascade,
    how text not null check (how in ('context', 'read', 'listed', 'wrote', 'used', 'withdrawn')),
    event_id integer not null,
    until_id integer
);
create index exposures_by_version on exposures (version_id);
create index exposures_by_session on exposures (session_id, how);

create table skill_folders (
    path text primary key,
    entry integer,
    stamp text not null                     -- of its files' sizes and times when it was last read
);

create table skill_files (
    digest text primary key,
    text text not null
);

create table trust (
    project text primary key,
    is_trusted integer not null
);
