-- How things stood when the user last left each session.
create table visits (
    session_id text primary key references sessions on delete cascade,
    time real not null,
    event_id integer not null,
    spend text not null
);
