alter table sessions add column fork_point integer;     -- the last event that it shares with another session
create index sessions_forked on sessions (fork_point) where fork_point is not null;

create table labels (
    event_id integer primary key references events on delete cascade,
    text text not null
);

-- What a provider's overflow error has taught us.
create table windows (
    model text primary key,
    tokens integer not null
);

-- Contentless, so removing a row needs the text that was indexed: changing search_text() takes a rebuild.
create virtual table search using fts5 (text, content = '', tokenize = 'unicode61 remove_diacritics 2');
insert into search (rowid, text) select id, search_text(body) from events;
