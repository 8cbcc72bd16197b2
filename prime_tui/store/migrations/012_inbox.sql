create table checklists (
    session_id text primary key references sessions on delete cascade,
    body text not null
);

-- Unmerged work that the user has taken off their Inbox. It comes back if the work changes.
create table dismissed_work (
    session_id text primary key references sessions on delete cascade,
    mark text not null
);
