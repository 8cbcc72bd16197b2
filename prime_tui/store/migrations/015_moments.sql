create table moments (
    id integer primary key,
    session_id text not null references sessions on delete cascade,
    root_id text not null,
    kind text not null,
    event_id integer not null,
    text text not null,
    time real not null,
    refinement_id integer                   -- the one that read it; 0 if the user passed it over; null while it is new
);
create index moments_by_session on moments (session_id);
create index moments_by_tree on moments (root_id, refinement_id);
