alter table sessions add column gateway text;                       -- for a child: a name from the config
alter table sessions add column read_only integer not null default 0;

-- No foreign key to sessions: a kernel must be found again even if its session has gone.
create table remote_kernels (
    id text primary key,
    gateway text not null,
    root_id text not null,
    owner text not null                     -- one life of one process
);
