create table studies (
    id integer primary key,
    project text not null,
    state text not null,
    is_finished integer not null default 0
);

create table study_roles (
    project text not null,
    name text not null,                     -- a root session, or a group of tasks from a file
    role text not null,
    primary key (project, name)
);

-- How far studies have read each agent.
create table studied (
    session_id text primary key references sessions on delete cascade,
    event_id integer not null
);
