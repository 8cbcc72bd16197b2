-- What a session's row says, kept here so that drawing a list reads no events and runs no git.
alter table sessions add column outcome text;                                -- of its last run
alter table sessions add column summary text not null default '';            -- of its last run, as a plain sentence
alter table sessions add column state_since real;                            -- when its last run began or ended
alter table sessions add column work text;                                   -- what its worktree holds
alter table sessions add column is_work_counted integer not null default 0;  -- 0 if `work` may be out of date
alter table sessions add column is_unread integer not null default 0;
alter table sessions add column is_pinned integer not null default 0;
alter table sessions add column is_archived integer not null default 0;

update sessions set outcome = (
    select json_extract(body, '$.outcome') from events
    where session_id = sessions.id and type = 'run_ended' and json_valid(body) order by id desc limit 1
);

create index sessions_unmerged on sessions (id) where json_extract(work, '$.state') != 'merged';
create index sessions_uncounted on sessions (id) where worktree is not null and not is_work_counted;
create index sessions_unread_failures on sessions (id) where is_unread and outcome not in ('done', 'interrupted');
create index sessions_pinned on sessions (id) where is_pinned;
create index sessions_archived on sessions (root_id) where is_archived;

create table preferences (
    name text primary key,
    value text not null
) without rowid;
