create table file_changes (
    number integer primary key,
    id text not null unique,                -- names the folder with what it replaced
    session_id text not null references sessions on delete cascade,
    root text not null,
    kind text not null,
    label text not null,
    after_event integer not null,
    left_at integer,
    bases_before text not null
);
create index file_changes_by_session on file_changes (session_id);

create table deletions (
    session_id text primary key,
    time real not null,
    kept text not null                      -- sentences that say where its work is
);
