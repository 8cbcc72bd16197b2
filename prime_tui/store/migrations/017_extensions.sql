-- Trust that was given before a project could have hooks and extensions does not cover them.
alter table trust add column covers_extensions integer not null default 0;

create table status_items (
    session_id text primary key references sessions on delete cascade,
    text text not null
);

-- Each skill is read again, since `disable-model-invocation` was passed over.
update skill_folders set stamp = '' where stamp != 'gone';
