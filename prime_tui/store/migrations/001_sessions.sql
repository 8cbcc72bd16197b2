create table sessions (
    id text primary key,
    root_id text not null,
    parent_id text,
    name text not null,
    cwd text not null,
    project text not null,
    model text not null,
    thinking text not null,
    branch_id integer,
    created real not null,
    updated real,                           -- null until something is sent: such a session is not listed
    state text not null default 'inactive', -- as its last owner left it
    queue_held integer not null default 0,
    needs_user text,
    last_words text not null default '',
    context_tokens integer not null default 0,
    context_window integer
);
create index sessions_by_parent on sessions (parent_id, updated);
create index sessions_by_root on sessions (root_id, state);
create index sessions_by_name on sessions (name);

create table trees (
    root_id text primary key references sessions on delete cascade,
    settings text not null,
    owner_pid integer                       -- a hint that saves probing every lock; the lock decides
);
create index trees_with_owner on trees (owner_pid) where owner_pid is not null;

-- No foreign key to sessions: a session's events can be the shared past of another.
create table events (
    id integer primary key autoincrement,
    parent_id integer,
    session_id text not null,
    time real not null,
    type text not null,
    body text not null
);
create index events_by_session on events (session_id, type);

create table branches (
    id integer primary key,
    session_id text not null references sessions on delete cascade,
    leaf_id integer
);
create index branches_by_session on branches (session_id);

create table inbox (
    id integer primary key autoincrement,
    session_id text not null references sessions on delete cascade,
    lane text not null check (lane in ('control', 'steer', 'later', 'quiet')),
    position integer not null,
    from_user integer not null,
    acknowledged integer not null,
    body text not null
);
create index inbox_by_session on inbox (session_id, position);

-- No foreign key to sessions: deleting one refunds nothing.
create table usage (
    id integer primary key autoincrement,
    root_id text not null,
    session_id text not null,
    time real not null,
    model text not null,
    purpose text not null,
    input integer not null,
    output integer not null,
    cache_read integer not null,
    cache_write integer not null,
    cost real,                              -- null when the price is unknown
    estimated integer not null,
    seconds real not null
);
create index usage_by_root on usage (root_id);
create index usage_by_session on usage (session_id);

create table jobs (
    id integer primary key autoincrement,
    session_id text not null references sessions on delete cascade,
    command text not null,
    kind text not null check (kind in ('task', 'service', 'detached', 'user')),
    started real not null,
    pid integer,
    pid_started real,                       -- tells the process from a later one with the same pid
    ended real,
    exit_code integer
);
create index jobs_by_session on jobs (session_id, ended);

create table drafts (
    session_id text primary key references sessions on delete cascade,
    body text not null
);

create table prompt_history (
    id integer primary key,
    text text not null unique
);

-- The change feed: the last change to each topic of each session.
create table changes (
    session_id text not null,
    topic text not null,
    sequence integer not null,
    primary key (session_id, topic)
) without rowid;
create index changes_by_sequence on changes (sequence);
