-- Where the user stands in reviewing an agent's changes. `scope` says which changes: its worktree, or a prompt.
create table reviews (
    session_id text not null references sessions on delete cascade,
    scope text not null,
    state text not null,
    primary key (session_id, scope)
);

create table review_comments (
    id integer primary key,
    session_id text not null references sessions on delete cascade,
    path blob not null,                     -- a file's name need not be UTF-8
    line integer not null,
    quote text not null,
    text text not null,
    time real not null,
    sent_after integer                      -- the newest event when it was sent; null until then
);
create index review_comments_by_session on review_comments (session_id);
